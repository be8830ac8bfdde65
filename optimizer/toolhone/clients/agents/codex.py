"""The `codex` client: `codex exec`, with no shell or edit tool and none of the user's setup."""

import json
from dataclasses import dataclass
from pathlib import Path

from toolhone.clients.agents.agent import Session, event_of
from toolhone.clients.agents.codex_home import home_without_instructions, skills_off
from toolhone.clients.agents.processes import Launch, Processes
from toolhone.errors import InfrastructureError, InputError, PermanentError, listed
from toolhone.inputs.spec import AgentClient
from toolhone.proxy.server import NAME
from toolhone.trials.exchange import Exchange
from toolhone.trials.trial import Usage
from toolhone.values import Json, clip

_FLAGS = (
    *("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config"),
    *("--sandbox", "read-only"),
    *("-c", 'approval_policy="never"'),
    *("-c", 'web_search="disabled"'),
    *("-c", "check_for_update_on_startup=false"),
    *("-c", "project_doc_max_bytes=0"),  # the temporary folder may be inside a repository
)
_NO_QUESTIONS = "tools.experimental_request_user_input.enabled=false"
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "js_repl", "view_image", "hooks"),
    *("browser_use", "computer_use", "image_generation", "multi_agent", "goals", "memories"),
    *("apps", "plugins", "tool_suggest", "daemon_auto_start", "unbounded_connection_retries"),
)
_MODEL_TOOLS_OFF: Json = {
    "apply_patch_tool_type": None,
    "shell_type": "disabled",
    "multi_agent_version": None,
    "experimental_supported_tools": [],
}
"""Codex takes these tools, and its tool search, from its list of models and from no setting."""


@dataclass
class Codex:
    """The Codex CLI as an agent, with the command line that its trials share."""

    arguments: list[str]
    extra: list[str]
    facts: dict[str, str]
    env: dict[str, str]
    name: str = "Codex"

    @classmethod
    async def probed(cls, options: AgentClient, folder: Path, processes: Processes) -> "Codex":
        """Ask the installed Codex for its version, features and models, and set it up to match.

        Its events name neither its version nor its model, so it is asked beforehand.
        """
        program = processes.find(options.executable or "codex", folder, "executable")
        version = (await processes.ask(program, "--version")).strip().rpartition(" ")[2]
        features = (await processes.ask(program, "features", "list")).split()
        models = _models(await processes.ask(program, "debug", "models", "--bundled"))
        model = options.model or min(models, key=_default_first)["slug"]
        facts = {"agent_version": version, "model": model}
        facts["loading"] = _loading(model, models, options.tool_search)
        search = {"supports_search_tool": False} if options.tool_search is False else {}
        path = processes.scratch / "models.json"
        path.write_text(json.dumps({"models": [m | _MODEL_TOOLS_OFF | search for m in models]}))
        arguments = [program, *_FLAGS, *skills_off(processes.env), "--model", model]
        arguments += ["-c", f"model_catalog_json={json.dumps(str(path), ensure_ascii=False)}"]
        # Codex refuses the name of a feature that its version lacks.
        arguments += [f"--disable={name}" for name in _FEATURES_OFF if name in features]
        env = home_without_instructions(processes.env, processes.scratch / "codex-home")
        return cls(arguments, options.args, facts, env)

    def session(self, exchange: Exchange) -> Session:
        """Begin one trial."""
        return _Session(exchange, self)


def _models(output: str) -> list[Json]:
    models = event_of(output).get("models")
    if not models or not all(isinstance(model, dict) and "slug" in model for model in models):
        raise PermanentError("`codex debug models --bundled` gave no models. Update Codex.")
    return list(models)


def _default_first(model: Json) -> tuple[bool, int]:
    return model.get("visibility") != "list", model.get("priority", 0)


def _loading(model: str, models: list[Json], wanted: bool | None) -> str:
    # Codex knows a dated or a gateway's model by the longest name that it starts with.
    alike = (entry for entry in models if model.rpartition("/")[2].startswith(entry["slug"]))
    known: Json = max(alike, key=lambda entry: len(entry["slug"]), default={})
    searches = known.get("supports_search_tool")
    if wanted and not searches:
        able = [entry["slug"] for entry in models if entry.get("supports_search_tool")]
        raise InputError(
            f"client.tool_search: Codex has no tool search for {model}. "
            f"Remove the key, or use one of {listed(able)}."
        )
    if not searches or wanted is False:
        return "up-front"
    return "code-search" if known.get("tool_mode") == "code_mode_only" else "tool-search"


class _Session(Session):
    grace = 2.0

    def __init__(self, exchange: Exchange, codex: Codex) -> None:
        super().__init__(exchange)
        self._codex = codex
        self._completed = False
        exchange.facts |= codex.facts
        exchange.usage = Usage(requests=1, unpriced=1)

    def launch(self, url: str, folder: Path) -> Launch:
        server = (
            f'mcp_servers.{NAME}={{url="{url}", required=true, '
            'default_tools_approval_mode="approve", supports_parallel_tool_calls=true}'
        )
        # An answerer is to have no tools, and even an empty server brings some for its resources.
        setting = server if self.exchange.catalog.tools else _NO_QUESTIONS
        arguments = [*self._codex.arguments, "-c", setting, *self._codex.extra, "-"]
        return Launch(arguments, self.exchange.input, self._codex.env)

    def read(self, line: str) -> None:
        event = event_of(line)
        match event.get("type"):
            case "item.completed":
                self._item(event["item"])
            case "turn.failed":
                raise InfrastructureError(f"failed: {clip(event['error']['message'], 600)}")
            case "turn.completed":
                self._completed, usage = True, event.get("usage", {})
                self.exchange.usage = self.exchange.usage._replace(
                    input_tokens=usage.get("input_tokens", 0),
                    cached_tokens=usage.get("cached_input_tokens", 0),
                    output_tokens=usage.get("output_tokens", 0),
                )

    def check_end(self) -> None:
        if not self._completed:
            raise InfrastructureError("exited before it had finished its turn.")

    def holds_replies(self) -> bool:
        """Always: Codex makes a turn's calls side by side, so none of them waits for a reply."""
        return True

    def _item(self, item: Json) -> None:
        match item["type"]:
            case "agent_message":
                self.exchange.answer = item["text"]
            case "command_execution" | "file_change":
                raise PermanentError(
                    'used a shell or edit tool, which a trial must not have. Check its "args".'
                )
            # A tool's own error comes as a result. This is a call that got none.
            case "mcp_tool_call" if item.get("error") and self._is_ours(item):
                raise InfrastructureError(
                    f"had its call to {item['tool']} denied or dropped: "
                    f'{clip(item["error"]["message"], 600)}. Check its "args" and managed settings.'
                )

    def _is_ours(self, item: Json) -> bool:
        return item["server"] == NAME and item["tool"] in self.exchange.catalog.by_served_name
