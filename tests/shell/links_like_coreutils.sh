# As like_coreutils.sh, on a volume with all of POSIX. Nothing here needs root.

ls -l to_file to_dir dangling fifo
ls -ln old.txt loop
ls to_dir dangling
ls -d to_dir to_dir/
ls -R links
ls -l links/only
ls loop/
stat -c '%N|%F|%A|%a|%h|%s' to_file fifo old.txt
stat -L -c '%N|%F' to_file to_dir dangling
echo */ dangl* links/*/one.txt
find . -type l
find to_dir links
find to_dir/ -type f
find . -type p
cat to_file to_dir/one.txt dangling loop to_dir/../a.txt

readlink to_file a.txt dangling
readlink -n to_dir
readlink -v a.txt missing
readlink -e dangling loop
readlink

ln a.txt hard
ln -v a.txt docs
ln -sv ../b.txt docs
ln a.txt hard
ln -s a.txt hard
ln missing x
ln docs x
ln a.txt missing/x
ln -s '' x
ln -f a.txt a.txt
ln -sf a.txt a.txt
ln -f a.txt hard
ln -s a.txt b.txt c.txt
ln -s docs current
ln -sf empty current
ln -sfn empty current
ln -sfT a.txt docs
ln to_file hard_to_link
ln -L to_file hard_to_file
ln docs/one.txt
ln
stat -c '%N %h' a.txt current docs/empty hard_to_link one.txt

chmod 640 b.txt
chmod u+x,go=u-w,+t to_file
stat -c %A a.txt b.txt
chmod -w b.txt
chmod a+X,g+s b.txt empty
chmod 700 empty
stat -c %A b.txt empty
chmod 00755 empty
chmod =rw,u+s b.txt
chmod -R go-rwx links
stat -c %a b.txt empty links links/only docs docs/one.txt
chmod 644 dangling missing
chmod 999 a.txt
chmod u=q a.txt
chmod 644
chown nobody-here a.txt
chown :nobody-here a.txt
chown '' dangling missing
chown -h '' dangling

touch -h -r old.txt to_dir
stat -c %Y to_dir
touch -h missing
cp to_file followed
cp -P to_file kept_link
cp -P to_dir kept_link
cp dangling x
cp a.txt dangling
cp a.txt to_file
cp -P to_file a.txt
cp a.txt hard
cp -r links links_copy
cp -r to_dir dir_link
cp -rH to_dir dir_copy
cp -rL to_dir deep_copy
cp -r fifo fifo_copy
cp -rT docs current
cp -a . ../whole
cp -d a.txt hard empty
cp -p b.txt b_copy
truncate -s 1M sparse
dd if=a.txt of=sparse bs=64K seek=3 conv=notrunc status=none
cp sparse sparse_copy
stat -c '%s %b' sparse_copy

mv to_file a.txt
mv a.txt hard
mv kept_link moved_link
mv followed dangling
mv dir_link/ x
mv fifo_copy to_dir
rm to_dir/
rmdir dir_link
rm dir_link loop
rm -rv links_copy/only
rm -r links_copy current

cd to_dir/sub && cd ../.. && ls a.txt
cd links/docs && cd .. && ls && cd ..
cd -P links/docs && cd .. && ls a.txt

mkdir -p d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/a/x d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/b/y
cp -r d deep_too
find deep_too -mindepth 36
rm -r d deep_too
