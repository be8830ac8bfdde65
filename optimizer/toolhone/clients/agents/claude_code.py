"""The `claude-code` client: `claude --print`, with no built-in tool but search and skills."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from toolhone.clients.agents.agent import Session, event_of, write_mcp_config
from toolhone.clients.agents.claude_skills import install_skills
from toolhone.clients.agents.processes import WORK, Launch, Processes
from toolhone.errors import InfrastructureError, ModelRefusal, PermanentError, listed
from toolhone.inputs.catalog import Tool
from toolhone.inputs.spec import AgentClient
from toolhone.proxy.server import NAME
from toolhone.trials.exchange import Exchange
from toolhone.trials.trial import Usage
from toolhone.values import Json, clip

_PREFIX = f"mcp__{NAME}__"
_NAME_CHARS = 128 - len(_PREFIX)
_FLAGS = (
    *("--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-partial-messages", "--no-session-persistence", "--strict-mcp-config"),
    *("--permission-mode", "dontAsk", "--allowedTools", f"{_PREFIX}*,Skill"),
)
_ENV = {
    "CLAUDECODE": "",  # set if Claude Code started toolhone, and some versions refuse to nest
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    "DISABLE_AUTOUPDATER": "1",
}
_UNSAFE_TOOLS = {"Bash", "PowerShell", "Edit", "Write", "NotebookEdit"}
_PERMANENT_STATUSES = (400, 401, 403, 404)


class ClaudeCode:
    """The Claude Code CLI as an agent."""

    name = "Claude Code"

    def __init__(self, options: AgentClient, folder: Path, processes: Processes) -> None:
        self._options = options
        self._program = processes.find(options.executable or "claude", folder, "executable")

    def session(self, exchange: Exchange) -> Session:
        """Begin one trial."""
        return _Session(exchange, self._program, self._options)


class _Session(Session):
    reports_when_interrupted = True

    def __init__(self, exchange: Exchange, program: str, options: AgentClient) -> None:
        super().__init__(exchange)
        self.tools = [tool for tool in exchange.tools if not tool.skill]
        self._skills = [tool for tool in exchange.tools if tool.skill]
        self._program = program
        self._options = options
        self._visible: list[str] = []
        self._skill_uses: dict[str, str] = {}
        """By the id of the tool use, until its result shows that it was not denied."""
        self._awaited = 0
        """Calls that the model has made and the proxy has yet to run."""
        self._streaming = False
        self._requests = 0
        self._completed = False
        exchange.usage = Usage(requests=1, unpriced=1)

    def launch(self, url: str, folder: Path) -> Launch:
        search, model = self._options.tool_search, self._options.model
        built_in = {"ToolSearch": search is not False, "Skill": bool(self._skills)}
        if self._skills:
            install_skills(self._skills, folder / WORK)
        arguments = [
            *(self._program, *_FLAGS, "--mcp-config", write_mcp_config(url, folder)),
            *("--tools", ",".join(name for name, wanted in built_in.items() if wanted)),
            *("--setting-sources", "project" if self._skills else ""),
        ]
        if model:
            arguments += ["--model", model]
        arguments += self._options.args
        env = dict(_ENV)
        if search is not None:
            env["ENABLE_TOOL_SEARCH"] = str(search).lower()
        return Launch(arguments, _request(self.exchange.input), env)

    def read(self, line: str) -> None:
        event = event_of(line)
        match event.get("type"), event.get("subtype"):
            case "result", _:
                self._result(event)
            case "stream_event", _:
                self._stream(event["event"]["type"])
            case _ if self.stopped:
                pass
            case "system", "init":
                self._init(event)
            case "system", "permission_denied":
                raise _denied([event])
            # The first retry may follow a refreshed login. The rest would take minutes.
            case "system", "api_retry" if event["error_status"] == 401 and event["attempt"] > 1:
                raise PermanentError("was refused with HTTP 401. Log in, or check its API key.")
            case (("assistant" | "user") as role, _):
                content = event["message"]["content"]
                for block in content if isinstance(content, list) else ():
                    self._block(role, block)

    def check_end(self) -> None:
        if not self._completed:
            raise InfrastructureError("exited without printing a result.")

    def call_ran(self) -> None:
        self._awaited -= 1

    def holds_replies(self) -> bool:
        """Whether this may be the last reply of a turn.

        It makes most calls one at a time, so only a turn's last reply can be held.
        """
        return self._streaming or self._awaited <= 0

    def turn_is_over(self) -> bool:
        return not self._streaming and self._awaited == 0 and not self._skill_uses

    def _stream(self, kind: str) -> None:
        if kind == "message_start":
            self._streaming = True
            self._requests += 1
            self.stopped = self.stopped or self.exchange.decided
            # What is still awaited, Claude Code has refused for its arguments.
            self._awaited = 0
        elif kind == "message_stop":
            self._streaming = False

    def _init(self, event: Json) -> None:
        self._visible = event["tools"]
        if unsafe := sorted(_UNSAFE_TOOLS.intersection(self._visible)):
            raise PermanentError(
                f'has {listed(unsafe)}, which a trial must not have. Check its "args".'
            )
        _check_loaded(self.tools, self._skills, event)
        only_skills = all(tool.skill for tool in self.exchange.catalog.tools)
        searches = "ToolSearch" in self._visible and not only_skills
        if self._options.tool_search and not searches:
            subject = "skills" if only_skills else event["model"]
            raise PermanentError(f'has no tool search for {subject}. Remove "tool_search".')
        self.exchange.facts |= {
            "agent_version": event["claude_code_version"],
            "model": event["model"],
            "loading": "tool-search" if searches else "up-front",
        }

    def _block(self, role: str, block: Json) -> None:
        match role, block["type"]:
            case "assistant", "text":
                self.exchange.answer = block["text"]
            case "assistant", "tool_use":
                self._tool_use(block)
            case "user", "tool_result" if block["tool_use_id"] in self._skill_uses:
                self.exchange.record(self._skill_uses.pop(block["tool_use_id"]), {})

    def _tool_use(self, block: Json) -> None:
        name = block["name"]
        if name == "Skill":
            self._skill_uses[block["id"]] = str(block["input"].get("skill")).removeprefix("/")
        elif name.startswith(_PREFIX) and name in self._visible:
            self._awaited += 1
        elif name.startswith(_PREFIX):
            # Recorded under its whole name, which no tool has: Claude Code will not run it.
            self.exchange.record(name, block["input"])

    def _result(self, event: Json) -> None:
        self._completed = True
        self.exchange.usage = _usage(event, max(self._requests, 1))
        if self.stopped:
            return
        if denials := event.get("permission_denials"):
            raise _denied(denials)
        if event.get("stop_reason") == "refusal":
            raise ModelRefusal("reports that the model declined to answer.")
        if event.get("is_error"):
            permanent = event.get("api_error_status") in _PERMANENT_STATUSES
            reason = clip(str(event.get("result") or event.get("errors") or event["subtype"]), 600)
            error_type = PermanentError if permanent else InfrastructureError
            raise error_type(f"failed: {reason}")
        self.exchange.answer = event.get("result") or self.exchange.answer


def _request(text: str) -> str:
    """The user's message as a line of input.

    `client_composed` turns off slash commands and @file. The space is for older versions.
    """
    message = {"role": "user", "content": f" {text}" if text.startswith("/") else text}
    return json.dumps({"type": "user", "message": message, "client_composed": True}) + "\n"


def _check_loaded(tools: Sequence[Tool], skills: Sequence[Tool], init: Json) -> None:
    absent = [skill.key for skill in skills if skill.served["name"] not in init.get("skills", ())]
    if absent:
        raise PermanentError(
            f"did not load the skills {listed(absent)}. Check its managed settings."
        )
    loaded = {name.removeprefix(_PREFIX) for name in init["tools"] if name.startswith(_PREFIX)}
    if len(loaded) >= len(tools):
        return
    lost = [t for t in tools if re.sub(r"[^\w-]", "_", t.served["name"]) not in loaded]
    for tool in lost:
        if tool.schema.get("type") != "object":
            raise PermanentError(
                f'did not load {tool.key}, which needs an input schema of type "object".'
            )
        if len(tool.served["name"]) > _NAME_CHARS:
            raise PermanentError(
                f"did not load {tool.key}, which needs a name of at most {_NAME_CHARS} characters."
            )
    status = {server["name"]: server["status"] for server in init["mcp_servers"]}.get(NAME)
    raise InfrastructureError(
        f"never listed the tools {listed(tool.key for tool in lost)}; "
        f"it gives the server's status as {status}."
    )


def _denied(denials: list[Json]) -> PermanentError:
    names = listed(dict.fromkeys(denial["tool_name"] for denial in denials))
    return PermanentError(
        f'had its calls to {names} denied. Check its "args" and managed settings.'
    )


def _usage(result: Json, requests: int) -> Usage:
    tokens, usd = result.get("usage", {}), result.get("total_cost_usd")
    cached = tokens.get("cache_read_input_tokens", 0)
    fresh = tokens.get("input_tokens", 0) + tokens.get("cache_creation_input_tokens", 0)
    unpriced = requests if usd is None else 0
    output = tokens.get("output_tokens", 0)
    return Usage(requests, fresh + cached, cached, output, usd or 0.0, unpriced)
