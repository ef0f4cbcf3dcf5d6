"""The commands that talk to a server, for both `nextbest` and `nextbest-client`."""
