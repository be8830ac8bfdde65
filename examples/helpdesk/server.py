"""A small IT helpdesk MCP server, on stdio, with in-memory data.

The tool descriptions are terse and overlap on purpose: they are what the example optimizes.
"""

from itertools import count
from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

Record = dict[str, str]
Priority = Literal["low", "normal", "high", "urgent"]
Status = Literal["open", "pending", "closed"]
TicketId = Annotated[str, Field(description="Record key")]

TICKETS: dict[str, Record] = {
    "HD-1001": {"id": "HD-1001", "title": "Laptop won't charge", "status": "open"},
    "HD-1002": {"id": "HD-1002", "title": "Printer jams on floor 2", "status": "closed"},
}
WIKI: list[Record] = [
    {"title": "VPN setup", "body": "Install the client from the portal, then sign in with SSO."},
    {"title": "Password policy", "body": "Use 14 characters or more. Never reuse a password."},
]
PEOPLE: list[Record] = [
    {"name": "Priya", "role": "Network engineer", "team": "IT", "email": "priya@example.com"},
    {"name": "Tom", "role": "Payroll lead", "team": "Finance", "email": "tom@example.com"},
]
SERVICES = {"email": "operational", "vpn": "degraded", "wifi": "operational"}
ACCESS_REQUESTS: list[Record] = []

READ_ONLY = ToolAnnotations(read_only_hint=True)
WRITES = ToolAnnotations(destructive_hint=False)

server = MCPServer("helpdesk")
ticket_numbers = count(1003)


def matching(records: list[Record], query: str) -> list[Record]:
    words = query.lower().split()
    return [r for r in records if all(w in " ".join(r.values()).lower() for w in words)]


def get_ticket(ticket_id: str) -> Record:
    if ticket_id not in TICKETS:
        raise ToolError(f"No ticket {ticket_id}")
    return TICKETS[ticket_id]


@server.tool(annotations=READ_ONLY)
def find_ticket(query: str, status: Status | None = None) -> list[Record]:
    """Search ticket records by key (HD-1001) or free text."""
    return [t for t in matching(list(TICKETS.values()), query) if status in (None, t["status"])]


@server.tool(annotations=WRITES)
def create_ticket(title: str, details: str = "", priority: Priority = "normal") -> Record:
    """Insert an incident or service request record into the L1 queue."""
    key = f"HD-{next(ticket_numbers)}"
    ticket = {"id": key, "title": title, "details": details, "priority": priority, "status": "open"}
    TICKETS[key] = ticket
    return ticket


@server.tool(annotations=WRITES)
def update_ticket(
    ticket_id: TicketId,
    status: Status | None = None,
    priority: Priority | None = None,
    assignee: str | None = None,
    note: Annotated[str | None, Field(description="Worklog entry")] = None,
) -> Record:
    """Patch fields on a ticket record."""
    ticket = get_ticket(ticket_id)
    if note:
        note = f"{ticket.get('notes', '')}\n{note}".strip()
    changes = {"status": status, "priority": priority, "assignee": assignee, "notes": note}
    ticket.update({field: value for field, value in changes.items() if value})
    return ticket


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def delete_ticket(ticket_id: TicketId) -> Record:
    """Hard-delete an issue record. No undo."""
    return TICKETS.pop(get_ticket(ticket_id)["id"])


@server.tool(annotations=READ_ONLY)
def search_wiki(query: Annotated[str, Field(description="Search terms")]) -> list[Record]:
    """Full-text search over KB records (runbooks, SOPs, known issues)."""
    return matching(WIKI, query)


@server.tool(annotations=READ_ONLY)
def lookup_person(query: Annotated[str, Field(description="CN, uid or OU")]) -> list[Record]:
    """Search LDAP for user records."""
    return matching(PEOPLE, query)


@server.tool(annotations=READ_ONLY)
def service_status(service: str | None = None) -> Record:
    """Get health and active incident state for a CMDB service."""
    if service is None:
        return SERVICES
    return {service: SERVICES.get(service.lower(), "not monitored")}


@server.tool(annotations=WRITES)
def request_access(
    resource: Annotated[str, Field(description="Target service or group")],
    level: Literal["read", "write", "admin"] = "read",
    reason: str = "",
) -> Record:
    """Submit an IAM entitlement request for a user."""
    request = {"resource": resource, "level": level, "reason": reason, "status": "pending"}
    ACCESS_REQUESTS.append(request)
    return request


if __name__ == "__main__":
    server.run()
