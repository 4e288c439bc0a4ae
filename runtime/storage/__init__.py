"""All that is kept in checkpoints and stores, with its migrations."""
