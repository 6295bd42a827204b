-- Who spoke, for a conversation's message.
ALTER TABLE memory_api.memories ADD role text;

-- The headings that the passage is under. Null if its item has yet to be cut at its headings.
ALTER TABLE memory_api.passages ADD heading text, ALTER heading SET STATISTICS 0;
