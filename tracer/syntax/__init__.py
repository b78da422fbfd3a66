"""What can be told of a function from its text. The interpreter and the splitter share it."""
