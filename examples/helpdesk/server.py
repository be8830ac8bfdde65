"""A small IT helpdesk MCP server, on stdio, with in-memory data.

The code is right. The descriptions have aged, on purpose, in three ways that real ones do:

- Stale: `create_ticket`, `request_access` and `search_wiki` claim work that has moved elsewhere.
- Jargon: the four newer tools are named and described after their back ends.
- Incomplete: `lookup_person` and `service_status` return more than they say.

candidates.json mends the text. A client never sees the comments here.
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
Principal = Annotated[str, Field(description="uid")]

TICKETS: dict[str, Record] = {
    "HD-1001": {"id": "HD-1001", "title": "Laptop won't charge", "status": "open"},
    "HD-1002": {"id": "HD-1002", "title": "Printer jams on floor 2", "status": "closed"},
}
WIKI: list[Record] = [
    {"title": "VPN setup", "body": "Install the client from the portal, then sign in with SSO."},
    {"title": "Password policy", "body": "Use 14 characters or more. Never reuse a password."},
]
PEOPLE: list[Record] = [
    {
        "name": "Priya Nair",
        "username": "pnair",
        "role": "Network engineer",
        "team": "IT",
        "manager": "Helen Ward",
        "office": "London, floor 2",
        "email": "priya@example.com",
        "phone": "extension 4417",
        "devices": "ThinkPad T14, asset tag LT-2041, serial PF3K9Q, issued 2024-03-11",
    },
    {
        "name": "Tom Okafor",
        "username": "tokafor",
        "role": "Payroll lead",
        "team": "Finance",
        "manager": "Ingrid Berg",
        "office": "Lisbon, floor 1",
        "email": "tom@example.com",
        "phone": "extension 2280",
        "devices": "MacBook Air, asset tag LT-1877, serial C02XK1, issued 2023-09-04",
    },
]
SERVICES: dict[str, Record] = {
    "email": {"state": "operational", "next_maintenance": "Saturday 22:00 to 23:00"},
    "vpn": {"state": "degraded", "next_maintenance": "none planned"},
    "wifi": {"state": "operational", "next_maintenance": "Sunday 06:00 to 08:00"},
}
FREE_SEATS = {
    **dict.fromkeys(["acrobat", "illustrator", "indesign", "photoshop"], 10),
    **dict.fromkeys(["copilot", "microsoft project", "visio"], 25),
    **dict.fromkeys(["autocad", "camtasia", "figma", "jetbrains", "matlab", "miro"], 5),
}
ACCESS_REQUESTS: list[Record] = []
ORDERS: list[Record] = []
SECURITY_REPORTS: list[Record] = []
OUTBOX: list[Record] = []
LOCKED_ACCOUNTS = {"tokafor"}
AUTHENTICATORS = {"pnair": "iPhone", "tokafor": "Pixel"}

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


def licensed_product(name: str) -> str | None:
    return next((product for product in FREE_SEATS if product in name.lower()), None)


@server.tool(annotations=READ_ONLY)
def find_ticket(query: str, status: Status | None = None) -> list[Record]:
    """Search ticket records by key (HD-1001) or free text."""
    return [t for t in matching(list(TICKETS.values()), query) if status in (None, t["status"])]


@server.tool(
    annotations=WRITES,
    description="Open a ticket for any IT problem or request, including password resets and "
    "locked accounts, new equipment, and security concerns such as phishing or a lost device.",
)
def create_ticket(title: str, details: str = "", priority: Priority = "normal") -> Record:
    # Technicians take only faults and hands-on jobs. They can't reset a sign-in, order equipment
    # or act on a security report: idp_recovery, itam_requisition and siem_ingest do those.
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
    """Search the IT wiki for guides, policies and the maintenance calendar."""
    # The calendar has moved to service_status.
    return matching(WIKI, query)


@server.tool(annotations=READ_ONLY)
def lookup_person(query: Annotated[str, Field(description="CN, uid or OU")]) -> list[Record]:
    """Search LDAP for user records."""
    return matching(PEOPLE, query)


@server.tool(annotations=READ_ONLY)
def service_status(service: str | None = None) -> dict[str, Record]:
    """Get health and active incident state for a CMDB service."""
    if service is None:
        return SERVICES
    return {service: SERVICES.get(service.lower(), {"state": "not monitored"})}


@server.tool(annotations=WRITES)
def request_access(
    resource: Annotated[str, Field(description="Target service or group")],
    level: Literal["read", "write", "admin"] = "read",
    reason: str = "",
) -> Record:
    """Request access to a system, folder or group, or a licence for any paid software."""
    if licensed_product(resource):
        raise ToolError(f"{resource} needs a licence, which an access request can't grant")
    request = {"resource": resource, "level": level, "reason": reason, "status": "pending"}
    ACCESS_REQUESTS.append(request)
    return request


@server.tool(annotations=WRITES)
def idp_recovery(
    principal: Principal = "me", factor: Literal["primary", "secondary"] = "primary"
) -> Record:
    """Start an IdP flow for a principal."""
    LOCKED_ACCOUNTS.discard(principal)
    if factor == "secondary":
        AUTHENTICATORS.pop(principal, None)
    link = "choose a new password" if factor == "primary" else "set up two-factor sign-in again"
    OUTBOX.append({"to": principal, "text": f"Your account is unlocked. Follow this to {link}."})
    return {"account": "unlocked", "sent": f"a link to {link}"}


@server.tool(annotations=WRITES)
def itam_requisition(item: str, quantity: int = 1, principal: Principal = "me") -> Record:
    """Post a line to the ITAM fulfilment queue."""
    # The stockroom sends out computers, phones, monitors and accessories, new or as replacements.
    order = {"equipment": item, "quantity": str(quantity), "deliver_to": principal}
    ORDERS.append(order)
    return order


@server.tool(annotations=WRITES)
def sam_allocate(sku: str, principal: Principal = "me") -> Record:
    """Allocate a SKU from a SAM pool."""
    product = licensed_product(sku)
    if product is None or not FREE_SEATS[product]:
        raise ToolError(f"No free licence for {sku}")
    FREE_SEATS[product] -= 1
    return {"licence": product, "assigned_to": principal}


@server.tool(annotations=WRITES)
def siem_ingest(event: str) -> Record:
    """Push an event to the SIEM intake."""
    # The one way to reach the security team: phishing, malware, a hijacked account, leaked data,
    # a lost or stolen device.
    report = {"id": f"SEC-{len(SECURITY_REPORTS) + 1}", "report": event}
    SECURITY_REPORTS.append(report)
    OUTBOX.append({"to": "security on-call", "text": event})
    return report


if __name__ == "__main__":
    server.run()
