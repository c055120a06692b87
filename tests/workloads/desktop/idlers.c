/* Each of 50 threads dispatches 4 sources, for each of which a current GLib sends a mark. */
#include <glib.h>
#include <stdio.h>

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

int main(void) {
    for (int i = 0; i < 50; i++) g_thread_join(g_thread_new("idler", idle, NULL));
    puts("done");
    return 0;
}
