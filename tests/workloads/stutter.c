/* A GTK window that animates, and whose main loop is away six times for 160 ms between frames:
 * three times busy in rebuild_index, and three times asleep in read_slow_sensor. */
#include <gtk/gtk.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static int stalls;

__attribute__((noipa)) static void rebuild_index(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (int i = 0; i < 200000; i++) sink = sink * 31 + i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec < 160000000L);
}

__attribute__((noipa)) static void read_slow_sensor(void) {
    usleep(160000);
    sink++;
}

/* Each stall waits for ten frames, so that no two join on a busy machine. */
static gboolean stall(gpointer unused) {
    if (stalls++ % 2) read_slow_sensor();
    else rebuild_index();
    sink++;
    return G_SOURCE_REMOVE;
}

static gboolean tick(GtkWidget *label, GdkFrameClock *clock, gpointer loop) {
    static int frames;
    char text[32];
    g_snprintf(text, sizeof text, "Frame %d", ++frames);
    gtk_label_set_text(GTK_LABEL(label), text);
    if (frames == 80) g_main_loop_quit(loop);
    else if (frames % 10 == 0 && frames <= 60) g_idle_add_full(G_PRIORITY_HIGH, stall, NULL, NULL);
    return G_SOURCE_CONTINUE;
}

int main(void) {
    gtk_init();
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);
    GtkWidget *window = gtk_window_new(), *label = gtk_label_new("");
    gtk_window_set_child(GTK_WINDOW(window), label);
    gtk_widget_add_tick_callback(label, tick, loop, NULL);
    gtk_window_present(GTK_WINDOW(window));
    g_main_loop_run(loop);
    return 0;
}
