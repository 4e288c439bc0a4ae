"""A small shop's tools. Try: planfold run "Get the prices of a blue mug and a teapot" -t examples/tools.py"""

from dataclasses import dataclass

from langchain_core.tools import ToolException, tool


@dataclass
class Product:
    name: str
    price: float
    in_stock: int


_PRODUCTS = {
    "blue mug": Product("blue mug", 8.5, 40),
    "red mug": Product("red mug", 9.0, 3),
    "teapot": Product("teapot", 24.0, 12),
}


# A plain function is a tool. Its annotations tell the planner what it takes and returns.
def shipping_cost(items: int, express: bool = False) -> float:
    """The cost of shipping a number of items."""
    return (4 + 0.5 * items) * (2 if express else 1)


@tool
def get_product(name: str) -> Product:
    """The price and stock of a product, such as "blue mug"."""
    if not (product := _PRODUCTS.get(name.lower().removesuffix("s"))):
        raise ToolException(f"There is no product {name!r}. The shop sells: {', '.join(_PRODUCTS)}.")
    return product


@tool
def restock(name: str, quantity: int) -> int:
    """Add to a product's stock, and give the new count."""
    product = get_product.invoke({"name": name})
    product.in_stock += quantity
    return product.in_stock


# A read may start early and be retried. Any other tool is a write, and waits until the whole plan has been checked.
shipping_cost.metadata = {"effect": "read"}
get_product.metadata = {"effect": "read"}
restock.metadata = {"effect": "write"}
