"""The privacy rule's one number, shared by every study and page."""

#: The least count above 0, and the fewest patients behind a label or phrase, that a book built
#: from a user's data may show.
SMALLEST = 11
