"""What a piece of shell text would do, as far as can be told without running it.

`syntax` and `lexer` read the text into `nodes`. `trace` follows them to a list of commands, with `simple` for
each one, `expansion` for words and `wrappers` for commands that run others. `catalogue` says what each
command does to its operands, and `patterns` matches commands against what users write in rules.
"""
