/* Runs a stand-in under the name that it was called by. A script would lose that, and others look for it in /proc. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **given) {
    char *arguments[count + 4];
    memcpy(arguments, (char *[]){given[0], "-u", "-m", MODULE}, 4 * sizeof *arguments);
    memcpy(arguments + 4, given + 1, count * sizeof *arguments);
    setenv("PYTHONHOME", RUNTIME, 1);
    execv(RUNTIME "/bin/python3", arguments);
    perror("cannot run Python");
    return 127;
}
