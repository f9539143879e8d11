"""Reports as single HTML files that need no server and no network."""

from sa_tools.reports.pages import data_uri, write_page

__all__ = ["data_uri", "write_page"]
