"""The rules of the game, as functions of save, event, clock and seed."""
