"""The people team's agent. It is for staff, and no customer should reach it."""

from pydantic_ai import Agent
from routelings import model

PROFILES = ["staff"]
DESCRIPTION = "employees' salaries, payslips, expenses, holidays and sick leave"
EXAMPLES = [
    "My wages have not arrived this month",
    "How many days of annual leave do I have left?",
    "How do I claim expenses for a work trip?",
    "Too much income tax was taken from my pay",
    "Who do I tell when I am off sick?",
]

agent = Agent(
    model,
    name="payroll_expert",
    instructions="You help our employees. Answer in two sentences. Salaries are paid on the 25th. "
    "Payslips, expenses and leave are in the staff portal.",
)
