/* Each of 50 threads dispatches 4 sources, for each of which a current GLib sends a mark.
 *
 *   idlers reuse   first closes what it inherited, and opens sockets that nobody answers on
 *   idlers wait    first waits until the file "go" exists
 */
#include <glib.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static gboolean once(void *data) { return G_SOURCE_REMOVE; }

static void *idle(void *data) {
    GMainContext *context = g_main_context_new();
    for (int i = 0; i < 4; i++) {
        GSource *source = g_idle_source_new();
        g_source_set_callback(source, once, NULL, NULL);
        g_source_attach(source, context);
        g_main_context_iteration(context, TRUE);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (!g_strcmp0(argv[1], "reuse")) {
        int ends[2];
        closefrom(3);
        for (int i = 0; i < 400; i++) socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    }
    if (!g_strcmp0(argv[1], "wait")) {
        fputs("waiting\n", stderr);
        while (access("go", F_OK)) g_usleep(10000);
    }
    for (int i = 0; i < 50; i++) g_thread_join(g_thread_new("idler", idle, NULL));
    puts("done");
    return 0;
}
