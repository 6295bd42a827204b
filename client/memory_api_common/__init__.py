"""What the server and the client both use. It needs only msgspec."""

VERSION = "0.3.0"
