import json
from importlib import resources

from acme_money import cents
from dateutil import parser
from pydantic import BaseModel


class Order(BaseModel):
    placed: str
    amount: float
    currency: str


def month_and_cents(line):
    order = Order.model_validate_json(line)
    rates = json.loads(resources.files("orders").joinpath("rates.json").read_text())
    return parser.parse(order.placed).strftime("%Y-%m"), cents(order.amount * rates[order.currency])
