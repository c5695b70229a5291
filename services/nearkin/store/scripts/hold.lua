#!lua flags=allow-oom
-- Takes the lease if it is free and may be taken, or renews it for its owner. Gives 1 if the caller holds it.
local lease = KEYS[1]
local owner, may_take, milliseconds, report = ARGV[1], ARGV[2] == '1', ARGV[3], ARGV[4]

local holder = redis.call('HGET', lease, 'owner')
if holder ~= owner and (holder or not may_take) then
  return 0
end
redis.call('HSET', lease, 'owner', owner, 'report', report)
redis.call('PEXPIRE', lease, milliseconds)
return 1
