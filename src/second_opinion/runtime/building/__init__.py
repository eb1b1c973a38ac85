"""From paired notebooks to a book: parameters, execution and the HTML build."""
