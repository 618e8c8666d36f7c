"""The scenario suites: `server` judges servers, `client` judges clients."""
