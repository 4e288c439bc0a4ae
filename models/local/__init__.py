"""The model that runs on this machine, with llama.cpp."""
