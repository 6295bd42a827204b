"""What a person does with their own credentials: keys, connections and device login."""
