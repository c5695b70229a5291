#!lua
-- Appends an entry that names the one before it, and gives its position.
local log, tip = KEYS[1], KEYS[2]
local token, events = ARGV[1], ARGV[2]

local origin, previous = unpack(redis.call('HMGET', tip, 'origin', 'token'))
origin = origin or token
local id = redis.call('XADD', log, '0-*', 'origin', origin, 'previous', previous or '', 'token', token, 'events', events)
local position = string.sub(id, 3)
redis.call('HSET', tip, 'origin', origin, 'position', position, 'token', token)
return position
