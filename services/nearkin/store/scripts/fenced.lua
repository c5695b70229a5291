#!lua flags=allow-oom
-- Runs one command on one key for the lease's owner. Gives nil to anyone else.
local lease, key = KEYS[1], KEYS[2]
local owner, command = ARGV[1], ARGV[2]

if redis.call('HGET', lease, 'owner') ~= owner then
  return false
end
return redis.call(command, key, unpack(ARGV, 3))
