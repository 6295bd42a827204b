#!lua
-- Stores a reading of an account unless the stored one is newer, and returns the one that stands.
-- KEYS: the reading. ARGV: the reading as JSON, seconds to keep it, seconds that a version holds.
local held = redis.call('GET', KEYS[1])
if held then
  local old, new = cjson.decode(held), cjson.decode(ARGV[1])
  local outranks = old.started_at > new.started_at
  if old.version > 0 and new.version > 0 and old.version ~= new.version then
    outranks = old.version > new.version and new.started_at - old.started_at < tonumber(ARGV[3])
  end
  if outranks then return held end
end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
return ARGV[1]
