-- Touches each part of Lua that rests on the C library. Linux must print the same.
local function show(...) print(pcall(...)) end

for _, number in ipairs { 0.1, -1 / 3, 2 ^ 63, 1e308 * 10, 5e-324, math.maxinteger } do
    print(number, ("%a %.20g %10.3e %q"):format(number, number, number, number))
end
print(tonumber "0x1.8p1", tonumber " 1e-2 ", tonumber("zz", 36), 7.5 // 2, -7.5 % 2, 2 ^ 0.5)
print(math.sin(1), math.exp(2), math.log(1000, 10), math.atan(1, -1), math.fmod(-7, 3))
print(("Hello, wörld"):upper():gsub("%p", "<%0>"), utf8.len "wörld", "a" < "B")

math.randomseed(16)
local numbers = {}
for index = 1, 200000 do numbers[index] = tostring(math.random(1 << 40)) end
table.sort(numbers)
print(numbers[1], numbers[#numbers], #table.concat(numbers))

local counter = coroutine.wrap(function()
    pcall(coroutine.yield, "yielded")
    error { code = 3 }
end)
print(counter(), select(2, pcall(counter)).code)
show(string.gsub, ("x"):rep(300000), (".?"):rep(300000), "")
local function dive() return 1 + select(2, assert(pcall(dive))) end
print((pcall(dive)))

local file = assert(io.open("numbers.txt", "w+"))
file:write(table.concat(numbers, "\n", 1, 5000), "\n0x10 3.5\nlast")
print(file:seek "cur", file:seek("end", -13), file:read("n", "n", "L", "a"))
print(file:close(), os.rename("numbers.txt", "renamed.txt"))
local count = 0
for _ in io.lines "renamed.txt" do count = count + 1 end
print(count, os.remove "renamed.txt")
print(io.open "renamed.txt")
local temporary = assert(io.tmpfile())
print(temporary:write("return 6 * 7"):seek "set", load(temporary:read "a")())

assert(io.open("module.lua", "wb")):write(string.dump(function() return "loaded" end)):close()
print((require "module"), os.remove "module.lua", (package.loadlib("./absent.so", "*")))

print(os.date("!%c %j %U %A", 1 << 33), os.time { year = 2024, month = 14, day = -3 })
print(os.clock() > 0, os.setlocale(), os.setlocale "xx_YY", os.getenv "ABSENT")
