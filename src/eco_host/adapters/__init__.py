"""The same pipeline in front of other agents. An adapter only translates."""
