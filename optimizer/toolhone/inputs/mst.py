"""mcp-server-tester's (MST's) datasets and eval configs, of each age, in toolhone's terms."""

from typing import Any

from toolhone.errors import InputError, listed
from toolhone.values import Json

_RENAMED = {"scenario": "input", "iterations": "trials", "accuracyThreshold": "passThreshold"}
_DIRECT_ONLY = ("isError", "responseSize", "response", "snapshot", "schema", "snapshotSanitizers")
_PER_CASE_SETTINGS = ("mcpHostConfig", "trials", "client", "model")
_CONFIG_KEYS = ("name", "description", "trials", "concurrency", "baseline", "judges")


def convert_case(raw: Json) -> tuple[Json | None, list[str]]:
    """The case in today's long form, or None to skip it; and what could not be honoured."""
    if raw.get("mode") == "direct" or ("toolName" in raw and not {"scenario", "input"} & set(raw)):
        return None, ["Skipped, since a direct case calls a tool with no client"]
    renamed = {old: new for old, new in _RENAMED.items() if new not in raw}
    case = {renamed.get(key, key): value for key, value in raw.items()}
    notes = [
        f'Ignored "{key}", since the eval sets the client and the trials'
        for key in _PER_CASE_SETTINGS
        if key in case
    ]
    if isinstance(case.get("expect"), dict):
        case["assertions"] = case.pop("expect")
    judges = _as_list(case.pop("judges", None))
    if isinstance(case.get("assertions"), dict):
        case["assertions"] = assertions = dict(case["assertions"])
        for key in ("passesJudge", "judges"):
            judges += _as_list(assertions.pop(key, None))
        notes += [
            f'Ignored the assertion "{key}", which tests a tool\'s response'
            for key in _DIRECT_ONLY
            if assertions.pop(key, None) is not None
        ]
    metadata = case.get("metadata")
    if isinstance(metadata, dict) and "expectedToolCalls" in metadata:
        assertions = case.setdefault("assertions", {})
        if isinstance(assertions, dict) and "expect" not in case:
            assertions.setdefault("toolsTriggered", {"calls": metadata["expectedToolCalls"]})
    if judges:
        case["judges"] = [_rubric(judge) for judge in judges]
        if any(isinstance(judge, dict) and {"provider", "model"} & set(judge) for judge in judges):
            notes.append("Ignored a judge's own model, since the eval's \"judges\" sets it")
    return case, notes


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]


def _rubric(judge: Any) -> Any:
    if not isinstance(judge, dict):
        return {"rubric": judge}
    kind = judge.get("type", judge.get("judge", "rubric"))
    if kind != "rubric":
        raise InputError(
            f'the judge "{kind}" is a plugin, which toolhone cannot run. '
            'Use {"rubric": "..."}, containsText or matchesPattern.'
        )
    rubric = {k: v for k, v in judge.items() if k not in ("type", "provider", "model")}
    if isinstance(rubric.get("rubric"), dict):
        rubric["rubric"] = rubric["rubric"].get("text")
    return rubric


def is_config(document: Json) -> bool:
    """Whether the document is an MST eval config, and not a toolhone eval."""
    return "datasets" in document


def convert_config(config: Json) -> tuple[Json, list[str]]:
    """An eval config as an eval, and what could not be honoured."""
    document = {key: config[key] for key in _CONFIG_KEYS if key in config}
    document["cases"] = [
        dataset.get("path", dataset) if isinstance(dataset, dict) else dataset
        for dataset in _as_list(config["datasets"])
    ]
    document |= _client_and_servers(config)
    ignored = config.keys() - {*_CONFIG_KEYS, "datasets", "servers", "client", "model", "variants"}
    variants = config.get("variants") or {}
    if isinstance(variants, list):
        variants = {str(v.get("name")): v for v in variants if isinstance(v, dict)}
    if not isinstance(variants, dict):
        variants = {}
    for name, variant in variants.items():
        if not isinstance(variant, dict):
            raise InputError(f"variants.{name}: this should be an object of keys and values.")
        converted = {key: variant[key] for key in ("tools", "description") if key in variant}
        inherited = {key: config[key] for key in ("client", "model") if key in config}
        converted |= _client_and_servers(inherited | variant, document.get("servers"))
        document.setdefault("variants", {})[name] = converted
        document.setdefault("baseline", name)
        known = {"name", "description", "tools", "client", "model", "servers"}
        ignored |= {f"variants.{name}.{key}" for key in variant.keys() - known}
    ignored.discard("$schema")
    if not ignored:
        return document, []
    return document, [f"Ignored these keys of the eval config: {listed(sorted(ignored))}."]


def _client_and_servers(config: Json, shared: Json | None = None) -> Json:
    converted: Json = {}
    if servers := config.get("servers"):
        if isinstance(servers, list):
            servers = dict(_labelled(entry, n, shared or {}) for n, entry in enumerate(servers, 1))
        if not isinstance(servers, dict):
            raise InputError("servers: this should be a list of servers, or servers by label.")
        converted["servers"] = {label: _server(entry) for label, entry in servers.items()}
    client, model = config.get("client"), config.get("model")
    if isinstance(client, dict):
        converted["client"] = client
    elif client in ("claude-code", "codex"):
        converted["client"] = {"type": client, "model": model}
    elif client not in (None, "mst", "openai", "anthropic"):
        raise InputError(f'client: toolhone cannot run "{client}". Use claude-code, codex or mst.')
    elif model:
        by_name = "anthropic" if str(model).startswith("claude") else "openai"
        converted["client"] = {
            "type": by_name if client in (None, "mst") else client,
            "model": model,
        }
    return converted


def _labelled(entry: Any, number: int, shared: Json) -> tuple[str, Any]:
    if isinstance(entry, dict):
        return str(entry.get("label") or entry.get("name") or f"server{number}"), entry
    return str(entry), shared.get(str(entry))


def _server(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    dropped = ("transport", "label", "name")
    return {"url" if k == "serverUrl" else k: v for k, v in entry.items() if k not in dropped}
