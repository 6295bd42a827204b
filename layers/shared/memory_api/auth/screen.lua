#!lua
-- KEYS: a credential's verdict, the set of digests that wait for one, and the turn to look them up.
-- ARGV: its digest, and how long a turn lasts, in milliseconds.
-- Returns the verdict, or the digests to look up if the caller has won the turn, or else nil.
local verdict = redis.call('GET', KEYS[1])
if verdict then return verdict end

if redis.call('SET', KEYS[3], 1, 'NX', 'PX', ARGV[2]) then
  redis.call('SREM', KEYS[2], ARGV[1])
  local digests = redis.call('SPOP', KEYS[2], 2000)
  table.insert(digests, ARGV[1])
  return digests
end
redis.call('SADD', KEYS[2], ARGV[1])
redis.call('EXPIRE', KEYS[2], 10)
return nil
