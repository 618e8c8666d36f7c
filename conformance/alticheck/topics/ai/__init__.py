"""AI connections and chat."""
