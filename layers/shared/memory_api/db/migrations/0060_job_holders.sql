-- Under `serve`: for each scheduled job, the server that runs it and until when.
ALTER TABLE memory_api.releases ADD COLUMN job_holders jsonb NOT NULL DEFAULT '{}';
