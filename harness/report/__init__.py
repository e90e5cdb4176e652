"""report.html: a run as one page. Every number is worked out in Python; the page's scripts only draw and filter."""

from harness.report.page import write_report

__all__ = ["write_report"]
