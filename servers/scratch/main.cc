// The `scratch` server: is on nothing, and exports a tree that lives in its memory.
#include "libfs/volume/serve.h"
#include "servers/scratch/format.h"

int main(int argc, char** argv) {
    volume::serve(argc, argv, scratch::mount, volume::On::nothing);
}
