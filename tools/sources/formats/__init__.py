"""Parsers of documents, their process and their cache. Nothing here imports the rest of Planfold."""
