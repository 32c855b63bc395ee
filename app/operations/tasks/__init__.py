"""Operations work that opens its own transactions."""
