/* describe FOLDER: writes the manual pages to FOLDER/man1, and the completions to FOLDER. */
#include "describe.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static void write_to(const char *path)
{
    if (fflush(stdout) || !freopen(path, "w", stdout)) {
        perror(path);
        exit(1);
    }
}

int main(int count, char **words)
{
    if (count != 2 || chdir(words[1]))
        return 2;
    mkdir("man1", 0755);
    write_to("man1/spent.1");
    write_manual(&profile_verb);
    for (size_t i = 0; verbs[i]; i++) {
        SCOPED_FREE char *path = format_text("man1/spent-%s.1", verbs[i]->name);
        write_to(path);
        write_manual(verbs[i]);
    }
    write_to("spent.bash");
    write_bash_completion();
    write_to("_spent");
    write_zsh_completion();
    write_to("spent.fish");
    write_fish_completion();
    return fclose(stdout) != 0;
}
