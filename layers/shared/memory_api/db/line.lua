-- Keeps a place in a line, and returns how many stand before it. A place lapses by itself, in case
-- its function dies.
-- KEYS: the line. ARGV: the place's ticket, and its life in milliseconds.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
redis.call('ZADD', KEYS[1], 'NX', now, ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('ZRANK', KEYS[1], ARGV[1])
