# One command a line. Each must print, and leave behind, what it does under bash with coreutils.

echo plain 'single  quoted' "double \" \\ \a" back\ slash '' x#y # a comment
echo -n no newline
echo -e 'tab\there\x41\0101\\ \q' 'cut\c' off
echo -x -- -n
echo *
echo .h* docs/*.txt */ */*/d?ep.txt 'docs/*' docs/\* no*match
echo caf?.text [ab].txt [!a].txt [a-c]*.txt [ "two "*

ls
ls -a docs
ls -A
ls -R docs/ empty
ls a.txt docs missing b.txt empty
ls -d docs empty a.txt
ls -rS a.txt b.txt big.bin
ls -l old.txt
ls -lh old.txt
ls a.txt/
ls missing/..
ls -j
ls --nonsense
ls "no such" "it's" 'a"b'"'"
stat -c '%n: %s %F|%10s|%-10s|%A %a' a.txt zero 'two words.txt'
stat -c '%Y %y %N' old.txt
stat -c %F docs /dev/null
stat missing
stat

cat a.txt café.text 'two words.txt'
cat missing docs a.txt 'no such'
cat -- docs/../a.txt ./docs//./one.txt
cat < b.txt
sha256sum a.txt big.bin zero missing docs café.text
sha256sum < a.txt
find docs
find docs/ empty missing -type d
find . -type f -name '*.txt' ! -name 'a*'
find . -maxdepth 1 -mindepth 1 -iname 'D*'
find docs -type f -exec sha256sum {} +
find empty -type f -exec sha256sum {} +
find docs -name 'one*' -exec echo '<{}>' ';'
find . -type q
find . -exec echo

echo first > out
echo second >> out
cat out out >> twice
cat twice >> twice
cat twice
echo short > out
cat missing 2>&1 > errors
echo lost > /dev/full
cat a.txt > /dev/null

mkdir new new/inner
mkdir new a.txt missing/x a.txt/x
mkdir -pv p/q//r/ new
mkdir -p a.txt a.txt/x/y
mkdir
rmdir new missing a.txt new/. new/inner
rmdir new/
touch made a.txt docs missing/x
touch -c not-made
touch -r old.txt made
stat -c %Y made

cp a.txt c.txt
cp big.bin c.txt
cp b.txt c.txt
cp -v a.txt b.txt p
cp -n b.txt p/a.txt
cp -p old.txt kept.txt
stat -c %Y kept.txt
cp a.txt a.txt
cp a.txt ./docs/../a.txt
cp a.txt .
cp docs copy
cp missing copy
cp a.txt missing/x
cp a.txt missing/
cp a.txt b.txt/x
cp a.txt b.txt c.txt
cp a.txt b.txt missing
cp a.txt
cp -r docs copy
cp -r docs copy
cp -r docs/. p/q
cp -r docs a.txt
cp -rT docs/sub p/q/r
cp -T a.txt p
cp docs/one.txt copy/one.txt p

mv c.txt d.txt
mv -v d.txt p/
mv -n made a.txt
mv copy moved
mv moved moved/sub
mv moved moved
mv a.txt a.txt
mv missing x
mv moved a.txt
mv a.txt missing/x
mv -T moved p
mv moved/one.txt moved/docs/one.txt empty
mv twice out

truncate -s 10 sized
truncate -s +1K sized
truncate -s -4 sized
stat -c %s sized
truncate -s %512 sized
truncate -s '<1000' sized
truncate --size=/300 sized
truncate -s 3 b.txt
truncate -s 2KB b.txt
truncate -s ten sized
truncate -s 1 docs
truncate -c -s 1 not-made

dd if=a.txt status=noxfer
dd if=big.bin of=part bs=1000 skip=3 count=70 status=noxfer
dd if=/dev/zero of=part bs=7 seek=100 count=3 conv=notrunc,fsync status=noxfer
dd if=big.bin of=whole bs=1M status=noxfer
dd if=a.txt of=whole bs=4K seek=2 status=none
dd if=a.txt of=holed bs=2x1b seek=9 conv=sync status=noxfer
dd if=big.bin of=exact bs=64 skip=5 count=100 iflag=skip_bytes,count_bytes status=noxfer
dd if=a.txt of=part oflag=append conv=notrunc status=none
dd if=a.txt of=/dev/full status=noxfer
dd if=missing of=not-made
dd if=a.txt of=part conv=excl
dd bs=0
dd count=many
dd conv=shuffle
dd sideways

rm made missing moved
rm -f missing a.txt/x
rm -r . moved/..
rm -rv p/q/sub
rm -d p
rm -r moved
rm
sync
sync a.txt missing
