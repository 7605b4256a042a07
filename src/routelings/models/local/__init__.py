"""Model files, and chat models that run in this process on llama.cpp."""
