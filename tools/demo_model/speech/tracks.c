/* Runs flite's statistical voices and returns their vocoder parameters and phone timings.
 * flite.py builds this file and reads its globals. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <flite/flite.h>
#include <flite/cst_cg.h>

enum { CHANNELS = 31, MAX_FRAMES = 20000, MAX_PHONES = 2000 }; /* f0, 25 mel-cepstra, 5 band strengths */

cst_voice *register_cmu_us_slt(const char *), *register_cmu_us_rms(const char *), *register_cmu_us_awb(const char *);

float track[MAX_FRAMES][CHANNELS];
float phones[MAX_PHONES][3]; /* end time in this voice, voice-independent end time, token index (-1 in a pause) */
char names[MAX_PHONES][4];
short wave[MAX_FRAMES * 80];
int num_frames, num_phones, num_samples;
static int want_wave;
static cst_voice *voices[3];

/* Interposes flite's vocoder: keeps its input, and skips it unless a waveform is wanted. */
cst_wave *mlsa_resynthesis(const cst_track *t, const cst_track *str, cst_cg_db *db, cst_audio_streaming_info *asc, int p)
{
    num_frames = t->num_frames < MAX_FRAMES ? t->num_frames : MAX_FRAMES;
    for (int i = 0; i < num_frames; i++) {
        memcpy(track[i], t->frames[i], 26 * sizeof(float));
        memcpy(track[i] + 26, str->frames[i], 5 * sizeof(float));
    }
    if (!want_wave)
        return new_wave();
    return ((__typeof__(&mlsa_resynthesis))dlsym(RTLD_NEXT, "mlsa_resynthesis"))(t, str, db, asc, p);
}

void speak(const char *text, int voice, int with_wave)
{
    if (!voices[0]) {
        flite_init();
        voices[0] = register_cmu_us_slt(NULL);
        voices[1] = register_cmu_us_rms(NULL);
        voices[2] = register_cmu_us_awb(NULL);
    }
    want_wave = with_wave;
    cst_utterance *u = flite_synth_text(text, voices[voice]);

    int n = 0;
    for (cst_item *t = relation_head(utt_relation(u, "Token")); t; t = item_next(t))
        item_set_int(t, "index", n++);
    cst_item *first = relation_head(utt_relation(u, "Segment"));
    n = 0;
    for (cst_item *s = first; s && n < MAX_PHONES; s = item_next(s), n++) {
        cst_item *token = path_to_item(s, "R:SylStructure.parent.parent.R:Token.parent");
        strncpy(names[n], item_name(s), 4);
        phones[n][0] = ffeature_float(s, "R:segstate.daughtern.end");
        phones[n][2] = token ? item_feat_int(token, "index") : -1;
    }
    num_phones = n;

    /* flite's generic duration model, which these voices switch off, times all of them alike. */
    feat_remove(voices[voice]->features, "no_segment_duration_model");
    cart_duration(u);
    feat_set_string(voices[voice]->features, "no_segment_duration_model", "1");
    n = 0;
    for (cst_item *s = first; n < num_phones; s = item_next(s), n++)
        phones[n][1] = item_feat_float(s, "end");

    cst_wave *w = utt_wave(u);
    num_samples = with_wave && w->num_samples <= MAX_FRAMES * 80 ? w->num_samples : 0;
    memcpy(wave, w->samples, num_samples * sizeof(short));
    delete_utterance(u);
}
