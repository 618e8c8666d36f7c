"""The services behind the tools: AI providers and their keys, the job queue and the analysis Engine."""
