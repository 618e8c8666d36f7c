"""The tools, a module for each topic. Every module here is imported when the first Cloud is made."""
