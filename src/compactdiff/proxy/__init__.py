"""The server for agents: one changed base URL puts compactdiff between any agent and its provider."""
