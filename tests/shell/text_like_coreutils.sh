# As like_coreutils.sh, for the commands that read text, and for pipes.

head lines.txt
head -3 lines.txt a.txt missing docs zero
head -n -27 lines.txt
head -c 5 -q lines.txt prose.txt
head -c -1300000 big.bin | od -c
head -n 0 -v a.txt
head -n 1K prose.txt
head -n x a.txt
head --lines=2 - a.txt < lines.txt
cat lines.txt | head -n -28
cat prose.txt | head -n -1
cat big.bin | head -c -70000 | sha256sum
cat big.bin | head -n -300 | sha256sum
cat big.bin | head -n 3000 | sha256sum
cat /dev/zero | head -c 3 | od
tail lines.txt
tail -n2 lines.txt prose.txt missing zero
tail -n +29 lines.txt
tail -n +0 a.txt
tail -n 0 a.txt
tail -n 99 prose.txt
tail -c 4 -v prose.txt
tail -c +3 a.txt
tail -c +99 a.txt
tail -c 1x a.txt
tail -n 700 big.bin | sha256sum
head -n -700 big.bin | sha256sum
cat big.bin | tail -n 700 | sha256sum
cat big.bin | tail -c 100000 | sha256sum
cat big.bin | tail -c +100000 | sha256sum
cat prose.txt | tail -1

wc prose.txt
wc a.txt café.text missing
wc a.txt docs 2> /dev/null
wc docs > /dev/null
wc -l lines.txt
wc -c big.bin
wc -mw prose.txt
wc -lc big.bin - < a.txt
wc < lines.txt
cat prose.txt | wc
cat big.bin | cat | cat | wc -c
wc -x

cmp a.txt a.txt
cmp a.txt b.txt
cmp -s a.txt b.txt
cmp -l -n 5 a.txt b.txt
cmp -n 0 a.txt b.txt
cmp zero a.txt
cmp a.txt missing
cmp docs a.txt
head -3 lines.txt > three; head -c 5 lines.txt > five; head -c 1200000 big.bin > part
cmp lines.txt three
cmp five lines.txt
cmp big.bin part
cat big.bin | cmp big.bin
echo x | cat part - | cmp - big.bin

od a.txt
od -c b.txt café.text
od -A d -t x1z prose.txt
od -An -tx1 -N 5 -j 0x10 big.bin
od -Ax -t x2 -t u1 -c -N 21 big.bin
od -t d1 -t d8 -t o4z -N 27 big.bin
od -bdsx a.txt
od old.txt
od -v -w8 -N 20 old.txt
od -j 7 a.txt b.txt
od -j 100 a.txt
od zero
od missing
cat big.bin | od -j 1000k -N 3 -t xC

du -b a.txt big.bin missing
du -bc docs/*.txt
du -h --apparent-size big.bin zero
du -m --apparent-size big.bin a.txt a.txt
du -sa docs
du -d x

grep the prose.txt
grep -in 'CAFÉ' prose.txt
grep -c e prose.txt lines.txt zero missing
grep a docs
grep -v '[a-z]' prose.txt
grep -l alpha a.txt b.txt prose.txt
grep -L alpha a.txt b.txt
grep -q alpha missing a.txt
grep -s alpha missing
grep nothing a.txt
grep -h -e alpha -e '^2' a.txt 'two words.txt'
grep -H '' a.txt
grep -f three -x lines.txt
grep -f zero a.txt
grep -w caf prose.txt
grep -wo -e the -e 'café' prose.txt
grep -o 'caf.' prose.txt
grep -o '[èé日]\+.' prose.txt
grep -o '[^ -~]' prose.txt
grep -o '[[:upper:]][[:lower:]]*' prose.txt
grep -o '\w\w*' prose.txt
grep -o '\<t[a-z]*\>' prose.txt
grep -o '\bthe\b\|\s\S$' prose.txt
grep -o '.\>\|^\<.' prose.txt
grep -oE '(\bthe\b|x)\>' prose.txt
echo '-- -' | grep -owe -
grep -xE '\b.{3}\>' prose.txt
grep -o '^.' prose.txt
grep -x '.\{3\}' prose.txt
grep -F 'a+b (c|d)' prose.txt
grep 'a+b (c|d) {1}' prose.txt
grep -e '*' -e '[]^-]' -e 'a$b' -e '\.$' prose.txt
grep -E '^(1|2|)[05]$' lines.txt
grep -E '^1{2}|^2{,1}9+?$' lines.txt
grep -Eo '\{1}|[[:digit:]]+' prose.txt
grep '^\(1\|2\)\{2,\}$' lines.txt
grep -m2 -n -A1 1 lines.txt
grep -C1 -x -e 5 -e 8 -e 20 lines.txt three
grep -B2 -n 3 three lines.txt
grep -r deep docs
grep -rl 1 docs/
grep -r deep
grep beta b.txt
grep -a beta b.txt
grep -c beta b.txt
grep '\(' a.txt
grep '[a' a.txt
grep '[:space:]' a.txt
grep 'a\' a.txt
grep -A x a a.txt
grep a three >> three
grep nothing a.txt | wc -l

ls | grep txt | head -n 2
ls missing a.txt 2>&1 | wc -l || true
echo piped | cat > piped
echo docs/* | cat - a.txt
cd docs | pwd | grep -c docs
ls missing a.txt &> both
cat a.txt > later & wait; cat later
sleep 0.01 0
sleep 1x
sleep
sh -c 'cd docs; cat one.txt; exit 3'
