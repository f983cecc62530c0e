"""A llama.cpp server that the app fetches, sizes, starts and stops by itself."""
