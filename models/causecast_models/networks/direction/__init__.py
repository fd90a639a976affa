"""Which of two columns, or two blocks of columns, causes the other."""
