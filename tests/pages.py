"""What a function shows, without a notebook."""

from bs4 import BeautifulSoup

from second_opinion.report.page import OUTLET


def shown(function, *arguments, **options):
    pieces = []
    token = OUTLET.set(pieces.append)
    try:
        function(*arguments, **options)
    finally:
        OUTLET.reset(token)
    return BeautifulSoup("".join(pieces), "html.parser")
