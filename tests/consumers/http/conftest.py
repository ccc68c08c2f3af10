from tests.consumers.page.conftest import browser, console, page, stack

__all__ = ["browser", "console", "page", "stack"]
