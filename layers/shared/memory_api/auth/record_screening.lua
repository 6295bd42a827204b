#!lua
-- KEYS: the turn, then each credential's verdict. The turn ends early if all of them are real.
-- ARGV: the seconds for a real one's verdict and for a made-up one's, then each verdict, 1 or 0.
local all_real = true
for i = 2, #KEYS do
  local real = ARGV[i + 1] == '1'
  redis.call('SET', KEYS[i], ARGV[i + 1], 'EX', real and ARGV[1] or ARGV[2])
  all_real = all_real and real
end
if all_real then redis.call('DEL', KEYS[1]) end
