"""`memkind run`: Python, with the drop-ins put into each library as the program imports it."""
