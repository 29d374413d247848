"""The hooks of Claude Code, Codex and Gemini CLI.

`eco_hook` is the client. It talks to `resident`, which reads a hook in the dialect of one of the `agents`,
takes a host from `hosts`, and has `relay` put the call through it. `open_calls` joins a call's two hooks.
`install` writes the agents' settings, through `jsonc`.
"""
