-- Gives a job to a server for some seconds, unless another has it. It is a row and not a lock, so it
-- works through a pooler, and ends on time if the server is cut off. Overlapping rounds do no harm.
CREATE FUNCTION routines.claim_job(release text, job text, server uuid, seconds float8) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE memory_api.releases SET job_holders = job_holders || jsonb_build_object(
        job, jsonb_build_object('server', server, 'until', clock_timestamp() + make_interval(secs => seconds)))
    WHERE name = release AND (
        job_holders->job->>'server' <> server::text AND (job_holders->job->>'until')::timestamptz > clock_timestamp()
    ) IS NOT TRUE;
    RETURN FOUND;
END $$;
