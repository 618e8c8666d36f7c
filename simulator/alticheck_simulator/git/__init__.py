"""Git's objects, a project's repository, and the providers' remote ones."""
