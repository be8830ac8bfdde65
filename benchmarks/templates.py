"""Requests as a script would make them: a few templates, filled with names and numbers."""

import random

TEMPLATES = (
    "Send invoice {id} to {person} at {company}",
    "What is the weather in {city} for the next {count} days?",
    "Book a table for {count} people under the name {person}",
    "Refund ${amount} on order {id} to the card that {person} used",
    "How many open tickets does {company} have since {date}?",
    "Move my meeting with {person} to {date} at {time}",
    "Find flights from {city} on {date} for less than ${amount}",
    "Add {person} to the {company} account as an administrator",
    "Has parcel {id} reached the depot in {city} yet?",
    "Remind me at {time} to call {person} back",
    "Show the last {count} payments that {company} made",
    "Cancel subscription {id}, because {person} has left the team",
    "I need a hotel room in {city} for {count} nights",
    "Who approved the ${amount} expense from {date}?",
    "Draft a thank-you note for {person} about the visit to {city}",
    "Raise the credit limit of {company} to ${amount}",
    "Reset the password for {person}, employee number {id}",
    "Which of our {city} warehouses still stocks item {id}?",
    "Export everything signed with {company} before {date} as a spreadsheet",
    "Is conference room {count} free on {date} around {time}?",
    "Translate contract {id} so that {person} can read it",
    "Order {count} more laptops for the {city} office",
    "Why was build {id} rolled back at {time} yesterday?",
    "Give {person} {count} days of leave, starting {date}",
)
_PEOPLE = ("Ana", "Wei Chen", "Priya Nair", "Tom", "Dr. Okafor", "Lars van Dijk", "Mary O'Neil")
_COMPANIES = ("Acme", "Globex Corp", "Initech", "Stark & Sons", "Blue Harbor Foods", "eNova")
_CITIES = ("Paris", "New York", "Osaka", "Rio de Janeiro", "Lagos", "St. Louis", "Zürich")
_MONTHS = ("January", "March", "June", "September", "November")


def filled(template: str, draw: random.Random) -> str:
    """One request from a template."""
    return template.format(
        person=draw.choice(_PEOPLE),
        company=draw.choice(_COMPANIES),
        city=draw.choice(_CITIES),
        id=draw.choice(("", "#", "A-")) + str(draw.randrange(1000, 99999)),
        count=draw.randrange(2, 15),
        amount=draw.randrange(20, 5000),
        date=f"{draw.choice(_MONTHS)} {draw.randrange(1, 29)}",
        time=f"{draw.randrange(1, 12)}{draw.choice((':30', ' pm', 'am'))}",
    )
