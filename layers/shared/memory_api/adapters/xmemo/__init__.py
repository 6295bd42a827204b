"""What XMemo's clients call beyond the memory routes."""
