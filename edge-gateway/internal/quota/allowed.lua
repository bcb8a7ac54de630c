-- Returns those of some commands that the user may not run on KEYS[1], and changes nothing. Each
-- comes with its least number of arguments.
local forbidden = {}
for i = 1, #ARGV, 2 do
  local call = { ARGV[i] }
  for _ = 1, tonumber(ARGV[i + 1]) do
    table.insert(call, KEYS[1])
  end
  local allowed
  if redis.acl_check_cmd then
    allowed = redis.acl_check_cmd(unpack(call))
  else -- Before Redis 7 a command can only be tried, and only this one is harmless.
    allowed = ARGV[i] ~= 'time' or not redis.pcall('TIME').err
  end
  if not allowed then
    table.insert(forbidden, ARGV[i])
  end
end
return forbidden
